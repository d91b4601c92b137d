---
default_branch: main
# The notes since the last tag. It is the version in setup.cfg.
unreleased_version_title: 3.0.0
