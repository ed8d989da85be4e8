name: library
version: "1.0"
profile: library
flags:
  send_anonymous_usage_stats: false
