"""Evidence, in a record of play, that somebody follows a player's dither."""
