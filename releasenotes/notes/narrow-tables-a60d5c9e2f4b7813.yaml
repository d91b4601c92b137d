---
upgrade:
  - |
    Plain tables, and the text under them, fit 80 columns: cells are wrapped, and
    an agent's or a consumer's ID may be cut short. ``capacity list`` shows Used
    and Hosts only with ``--long``, and ``sync list --long`` leaves out the ID.
    A script that reads a table should use ``-f value``, ``-f json`` or ``-c``,
    which only gain columns, at the end. In the plain ``provider list``, the text
    under the table says what is disabled.
