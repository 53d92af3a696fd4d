"""The game between the payers, in which each player picks a policy of payments."""
