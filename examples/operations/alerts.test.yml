# Each alert is quiet through a good hour, and fires in the bad one that follows.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="negotiator"}', values: 1x59 0x60}
    alert_rule_test:
      - {eval_time: 55m, alertname: NegotiatorDown}
      - eval_time: 115m
        alertname: NegotiatorDown
        exp_alerts:
          - exp_labels: {severity: critical, job: negotiator}
            exp_annotations: {summary: The daemon does not answer.}

  - interval: 1m
    input_series:
      - {series: 'negotiator_last_cycle_timestamp_seconds', values: 0+60x59 3600x60}
    alert_rule_test:
      - {eval_time: 55m, alertname: NegotiatorStalled}
      - eval_time: 115m
        alertname: NegotiatorStalled
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No cycle has ended for ten minutes. Read the log.}

  - interval: 1m
    input_series:
      - {series: 'negotiator_failed_cycles_total', values: 0x59 1+1x60}
    alert_rule_test:
      - {eval_time: 55m, alertname: NegotiatorCyclesFail}
      - eval_time: 115m
        alertname: NegotiatorCyclesFail
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Cycles end in errors. Read the log.}

  - interval: 1m
    input_series:
      - {series: 'negotiator_cycle_seconds_sum{phase="negotiate"}', values: 0+1x59 60+45x60}
      - {series: 'negotiator_cycle_seconds_count{phase="negotiate"}', values: 0+0.5x120}
    alert_rule_test:
      - {eval_time: 55m, alertname: NegotiatorCyclesSlow}
      - eval_time: 115m
        alertname: NegotiatorCyclesSlow
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: A cycle takes more than a minute.}

  - interval: 1m
    input_series:
      - {series: 'negotiator_refused_reconfigs_total', values: 0x89 1x30}
    alert_rule_test:
      - {eval_time: 55m, alertname: NegotiatorPolicyRefused}
      - eval_time: 115m
        alertname: NegotiatorPolicyRefused
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: The old policy is still in force. Run negotiator check on the new one.}

  - interval: 1m
    input_series:
      - {series: 'negotiator_slots', values: 0x120}
      - {series: 'negotiator_idle_jobs{reason="busy"}', values: 0x59 5x60}
    alert_rule_test:
      - {eval_time: 55m, alertname: NegotiatorHasNoSlots}
      - eval_time: 115m
        alertname: NegotiatorHasNoSlots
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Jobs wait and the pool has no slots.}

  - interval: 1m
    input_series:
      - {series: 'negotiator_lost_cpu_seconds_total{reason="rank"}', values: 0+60x59 3600+6000x60}
    alert_rule_test:
      - {eval_time: 55m, alertname: NegotiatorWastesWork}
      - eval_time: 115m
        alertname: NegotiatorWastesWork
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Evictions throw away the work of more than ten CPUs. Run negotiator evictions.}

  - interval: 1m
    input_series:
      - {series: 'negotiator_peer_up{kind="schedd", peer="ap1"}', values: 1x59 0x60}
      - {series: 'negotiator_shadow_agreement_ratio', values: 1x59 0.5x60}
    alert_rule_test:
      - {eval_time: 55m, alertname: NegotiatorPeerDown}
      - {eval_time: 55m, alertname: NegotiatorShadowDiffers}
      - eval_time: 115m
        alertname: NegotiatorPeerDown
        exp_alerts:
          - exp_labels: {severity: warning, kind: schedd, peer: ap1}
            exp_annotations: {summary: A collector or schedd does not answer. The status page has its last error.}
      - eval_time: 115m
        alertname: NegotiatorShadowDiffers
        exp_alerts:
          - exp_labels: {severity: info}
            exp_annotations: {summary: The shadow would serve other submitters. Run negotiator shadow.}
