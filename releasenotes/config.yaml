---
default_branch: main
unreleased_version_title: 2.0.0
