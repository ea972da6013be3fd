"""The CmdStan toolchain, the cache of compiled programs, and the sampler."""
