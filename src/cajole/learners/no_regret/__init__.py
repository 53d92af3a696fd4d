"""No-regret learning in finite games and auctions."""
