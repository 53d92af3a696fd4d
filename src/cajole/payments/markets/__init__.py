"""Side payments in a market: what a payer could keep, the offers that she can make, and what they earn."""
