"""UniMP and its training loop, which both `nanjing` and `best` use."""
