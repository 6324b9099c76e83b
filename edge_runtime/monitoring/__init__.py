"""How a station shows that it is well: its log, statistics, Prometheus and systemd's watchdog."""
