"""Keep a server that has this folder on its PYTHONPATH on loopback.

To find the default of ``my_ip``, Nova connects a socket to an outside address
as it is imported, before it has read any option.

GC_THRESHOLD comes from ``backends.collect_garbage_rarely``.
"""

import gc
import os

from oslo_utils import netutils

netutils.get_my_ipv4 = lambda: '127.0.0.1'
netutils.get_my_ipv6 = lambda: '::1'

if threshold := os.environ.get('GC_THRESHOLD'):
    gc.set_threshold(int(threshold))
