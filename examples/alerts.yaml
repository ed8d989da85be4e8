# Prometheus rules for the daemon's /metrics. docs/troubleshooting.md says what to do about each.
groups:
  - name: atlas-hook
    rules:
      - alert: AtlasHookDown
        expr: up{job="atlas-hook"} == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The daemon on {{ $labels.instance }} does not answer. Its queues wait on disk.
      - alert: AtlasHookStuck
        expr: atlas_hook_stuck == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The queue {{ $labels.queue }} does not move. `atlas-hook spool status` says why.
      - alert: AtlasHookBacklogOld
        expr: atlas_hook_oldest_age_seconds > 3600
        labels: { severity: warning }
        annotations:
          summary: The queue {{ $labels.queue }} is over an hour behind.
      - alert: AtlasHookNearQuota
        # Four fifths of the default atlas.hook.spool.max.bytes.
        expr: atlas_hook_disk_bytes > 8 * 1024^3
        labels: { severity: critical }
        annotations:
          summary: The queue {{ $labels.queue }} will soon refuse events.
      - alert: AtlasHookRefusing
        expr: increase(atlas_hook_refused_total[10m]) > 0
        labels: { severity: critical }
        annotations:
          summary: The queue {{ $labels.queue }} refuses events. Its quota or its disk is full, or the disk fails.
      - alert: AtlasHookDeadLetters
        expr: atlas_hook_dead_letters > 0
        labels: { severity: warning }
        annotations:
          summary: The queue {{ $labels.queue }} has dead letters. `atlas-hook spool cat --dead` shows them.
      - alert: AtlasHookDamage
        expr: atlas_hook_damaged > 0
        labels: { severity: critical }
        annotations:
          summary: Events of the queue {{ $labels.queue }} were lost to damage on disk.
      - alert: AtlasHookPrivateQueue
        expr: atlas_hook_private_folders > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The daemon on {{ $labels.instance }} may not read a queue. Its hooks need atlas.hook.spool.group.
      - alert: AtlasHookInvalidEvents
        expr: increase(atlas_hook_invalid_total[1h]) > 0
        labels: { severity: warning }
        annotations:
          summary: Events for the queue {{ $labels.queue }} never reached it. `atlas-hook spool status` has the last reason.
      - alert: AtlasHookMissing
        expr: increase(atlas_hook_missing_total[1h]) > 0
        labels: { severity: warning }
        annotations:
          summary: Atlas did not apply events of the queue {{ $labels.queue }}. `atlas-hook confirm --since 2h` lists them.
      - alert: AtlasHookUnconfirmable
        expr: increase(atlas_hook_unconfirmable_total[1h]) > 0
        labels: { severity: info }
        annotations:
          summary: Events of the queue {{ $labels.queue }} could not be confirmed. `atlas-hook spool status` has the last reason.
      - alert: AtlasHookUnconfirmed
        expr: atlas_hook_oldest_unconfirmed_seconds > 3600
        labels: { severity: warning }
        annotations:
          summary: Events of the queue {{ $labels.queue }} were delivered over an hour ago, and are not known to be in Atlas.
      - alert: AtlasHookTopicUnread
        expr: atlas_hook_topic_unread == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Atlas does not read {{ $labels.topic }}. It is down, or the topic's name is wrong.
