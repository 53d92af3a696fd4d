"""What is played: continuous games, finite games and auctions."""
