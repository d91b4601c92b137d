"""Sphinx's configuration."""

import importlib.metadata

from docutils import nodes
from docutils.parsers import rst

from neutron_rp_sync.health import metrics

project = 'neutron-rp-sync'
release = importlib.metadata.version(project)
extensions = [
    'cliff.sphinxext',
    'oslo_config.sphinxext',
    'oslo_policy.sphinxext',
    'reno.sphinxext',
]
autoprogram_cliff_application = 'openstack'
# The options that every command of the client has.
autoprogram_cliff_ignored = [
    *('--help', '--format', '--column', '--quote', '--noindent', '--prefix'),
    *('--max-width', '--fit-width', '--print-empty', '--variable'),
    *('--sort-column', '--sort-ascending', '--sort-descending'),
]
highlight_language = 'console'
smartquotes = False
html_show_copyright = False
html_theme_options = {
    'description': "Neutron agents' capacity, kept true in Placement",
    'page_width': '1150px',
    'fixed_sidebar': True,
}
html_sidebars = {'**': ['about.html', 'searchfield.html', 'navigation.html']}


def _name_the_release(app, doctree):
    """In a clone that has no tag, reno files every note under 0.0.0."""
    for title in doctree.findall(nodes.title):
        if title.astext() == '0.0.0':
            title[:] = [nodes.Text(release)]


class ShowMetrics(rst.Directive):
    def run(self):
        lines = []
        for name, (labels, text) in metrics.GAUGES.items():
            braces = f'{{{", ".join(labels)}}}' if labels else ''
            lines += [f'``{metrics.PREFIX}{name}{braces}``', f'   {text}', '']
        self.state_machine.insert_input(lines, self.name)
        return []


def setup(app):
    app.add_directive('show-metrics', ShowMetrics)
    # Before the table of contents takes the titles.
    app.connect('doctree-read', _name_the_release, priority=100)
