"""What payments can gain in a payoff table: policies, bounds, the verdict, its certificate and the audit."""
