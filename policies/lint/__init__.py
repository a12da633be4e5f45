"""What is wrong with a policy, as far as its files alone can tell."""
