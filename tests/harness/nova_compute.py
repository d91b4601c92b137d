"""nova-compute on the fake driver, with the hypervisor named by HYPERVISOR."""

import json
import os

# One NIC with one virtual function.
_PF = {
    'address': 'ffff:01:00.0',
    'vendor_id': '8086',
    'product_id': '1572',
    'dev_type': 'type-PF',
    'label': 'ens0',
    'numa_node': 0,
}
_VF = {
    **_PF,
    'address': 'ffff:01:00.1',
    'product_id': '154c',
    'dev_type': 'type-VF',
    'parent_addr': _PF['address'],
    'parent_ifname': 'ens0',
}


def main():
    # First, because it chooses Nova's threading model.
    from nova.cmd import compute
    from nova.virt import fake

    class NamedDriver(fake.FakeDriverWithoutFakeNodes):
        def init_host(self, host):
            super().init_host(os.environ['HYPERVISOR'])

        def get_available_resource(self, nodename):
            return {
                **super().get_available_resource(nodename),
                'pci_passthrough_devices': json.dumps([_PF, _VF]),
            }

        # The fake driver's list of interfaces does not follow a migration.
        def attach_interface(self, *args):
            pass

        detach_interface = attach_interface

    # Nova loads drivers from its own package alone.
    fake.NamedDriver = NamedDriver
    compute.main()


if __name__ == '__main__':
    main()
