#!/bin/bash
# Stands for DevStack: call the plugin in $1 as stack.sh, unstack.sh and
# clean.sh do. It prints what it would install, and writes $NEUTRON_CONF.
set -o errexit -o nounset
plugin=$1

function define_plugin { echo "define $1"; }
function echo_summary { :; }
function setup_develop { echo "install $1[$2]"; }

function is_service_enabled {
    local service
    for service in "$@"; do
        [[ ,$ENABLED_SERVICES, == *,$service,* ]] && return 0
    done
    return 1
}

function neutron_service_plugin_class_add {
    if [[ ,$Q_SERVICE_PLUGIN_CLASSES, != *,$1,* ]]; then
        Q_SERVICE_PLUGIN_CLASSES+=${Q_SERVICE_PLUGIN_CLASSES:+,}$1
    fi
}

function run_phase { source "$plugin/plugin.sh" "$@"; }

source "$plugin/settings"
run_phase stack pre-install
run_phase stack install
# Neutron is configured between these two phases.
if is_service_enabled q-qos; then
    neutron_service_plugin_class_add qos
fi
if is_service_enabled q-placement; then
    neutron_service_plugin_class_add placement
fi
run_phase stack post-config
printf '[DEFAULT]\nservice_plugins = %s\n' "$Q_SERVICE_PLUGIN_CLASSES" \
    > "$NEUTRON_CONF"
run_phase stack extra
run_phase stack test-config
run_phase unstack
run_phase clean
