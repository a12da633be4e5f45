# Stands in for every role. It keeps a diary in train.log, and ends when a file named "converged" appears.
set -e
note() { echo "$GANG_ROLE-$GANG_INDEX $*" >> train.log; }

note "starts as process $$, with the parameter server on $GANG_HOSTS_PS"
case $GANG_ROLE in
ps)
    sleep 1
    note "has loaded the model"
    "$NEGOTIATOR_COMMAND" report ModelLoaded=true
    ;;
coordinator)
    note "listens for $GANG_PEERS"
    "$NEGOTIATOR_COMMAND" report Listening=true
    ;;
esac

until [ -e converged ]; do sleep 0.2; done
note finishes
