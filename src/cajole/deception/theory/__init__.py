"""Where learners end, how surely and how soon, worked out without simulation."""
