"""One API definition for each extension, in the form of neutron-lib's."""
