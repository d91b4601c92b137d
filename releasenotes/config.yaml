---
default_branch: main
# The notes since the last tag. It is the version in setup.cfg.
unreleased_version_title: 2.0.0
