"""What an audit is, whichever threat it examines: paired trials, attacks, remedies and claims."""
