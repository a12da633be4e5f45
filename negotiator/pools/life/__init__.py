"""A gang's life after placement, as rules from job ads to job ads. Nothing here does I/O."""
