#!/bin/bash
# Run Neutron with rp_sync in place of the in-tree placement plugin.
#
# DevStack does the rest: it writes [placement] and [nova], and its own
# neutron-db-manage run creates the tables of every installed project.

function rp_sync_replace_in_tree_plugin {
    local name names
    IFS=, read -ra names <<< "$Q_SERVICE_PLUGIN_CLASSES"
    Q_SERVICE_PLUGIN_CLASSES=
    for name in "${names[@]}" rp_sync; do
        name=${name//[[:space:]]/}
        case $name in
            '' | placement | *.PlacementReportPlugin) ;;
            *) neutron_service_plugin_class_add "$name" ;;
        esac
    done
}

# A compute node runs no Neutron server, and needs nothing.
if is_service_enabled q-svc neutron-api; then
    case "$1 ${2-}" in
        'stack install')
            echo_summary 'Installing neutron-rp-sync'
            setup_develop "$NEUTRON_RP_SYNC_DIR" server
            ;;
        'stack post-config')
            echo_summary 'Configuring neutron-rp-sync'
            rp_sync_replace_in_tree_plugin
            ;;
    esac
fi
