"""Results as Matplotlib figures. `catalogue` knows which figures each kind of result has."""
