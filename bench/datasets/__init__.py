"""Real data sets that can be made from Debian packages and public models."""
