"""CooperBench's dataset and its task folders."""
