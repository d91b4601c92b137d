---
upgrade:
  - |
    Plain tables, and the text under them, fit 80 columns: cells are wrapped, and
    an agent's or a consumer's ID may be cut short. ``capacity list`` shows Used
    and Hosts only with ``--long``, and ``sync list --long`` leaves out the ID.
    The plain ``provider list`` has no Disabled column, and ``provider show`` no
    ports under its consumers: the text under the table has both. A script that
    reads a table should use ``-f value``, ``-f json`` or ``-c``, which only gain
    columns, at the end.
