"""nova-compute on the fake driver, with the hypervisor named by HYPERVISOR."""

import os


def main():
    # First, because it chooses Nova's threading model.
    from nova.cmd import compute
    from nova.virt import fake

    class NamedDriver(fake.FakeDriverWithoutFakeNodes):
        def init_host(self, host):
            super().init_host(os.environ['HYPERVISOR'])

        # The fake driver's list of interfaces does not follow a migration.
        def attach_interface(self, *args):
            pass

        detach_interface = attach_interface

    # Nova loads drivers from its own package alone.
    fake.NamedDriver = NamedDriver
    compute.main()


if __name__ == '__main__':
    main()
