# The thresholds suit NEGOTIATOR_INTERVAL = 60. After an edit: promtool test rules alerts.test.yml
groups:
  - name: negotiator
    rules:
      - alert: NegotiatorDown
        expr: up{job="negotiator"} == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: The daemon does not answer.}

      - alert: NegotiatorStalled
        expr: time() - negotiator_last_cycle_timestamp_seconds > 600
        for: 5m
        labels: {severity: critical}
        annotations: {summary: No cycle has ended for ten minutes. Read the log.}

      - alert: NegotiatorCyclesFail
        expr: increase(negotiator_failed_cycles_total[15m]) > 2
        labels: {severity: warning}
        annotations: {summary: Cycles end in errors. Read the log.}

      - alert: NegotiatorCyclesSlow
        expr: >
          sum without (phase) (rate(negotiator_cycle_seconds_sum[15m]))
          / max without (phase) (rate(negotiator_cycle_seconds_count[15m])) > 60
        for: 15m
        labels: {severity: warning}
        annotations: {summary: A cycle takes more than a minute.}

      - alert: NegotiatorPolicyRefused
        expr: increase(negotiator_refused_reconfigs_total[1h]) > 0
        labels: {severity: warning}
        annotations: {summary: The old policy is still in force. Run negotiator check on the new one.}

      - alert: NegotiatorHasNoSlots
        expr: negotiator_slots == 0 and sum without (reason) (negotiator_idle_jobs) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: Jobs wait and the pool has no slots.}

      - alert: NegotiatorWastesWork
        expr: sum without (reason) (rate(negotiator_lost_cpu_seconds_total[1h])) > 10
        for: 30m
        labels: {severity: warning}
        annotations: {summary: Evictions throw away the work of more than ten CPUs. Run negotiator evictions.}

      - alert: NegotiatorPeerDown
        expr: negotiator_peer_up == 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: A collector or schedd does not answer. The status page has its last error.}

      - alert: NegotiatorShadowDiffers
        expr: negotiator_shadow_agreement_ratio < 0.9
        for: 30m
        labels: {severity: info}
        annotations: {summary: The shadow would serve other submitters. Run negotiator shadow.}
