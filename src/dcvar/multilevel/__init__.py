"""Many people, each with their own parameters, partially pooled."""
