# A broker and one station. docs/deployment.md lists the files to put in site/ first.
name: beltsight
services:
  broker:
    image: eclipse-mosquitto:2
    command: ["mosquitto", "-c", "/etc/mosquitto/mosquitto.conf"]
    restart: unless-stopped
    ports: ["8883:8883"]
    volumes:
      - ./mosquitto/mosquitto.conf:/etc/mosquitto/mosquitto.conf:ro
      - ./mosquitto/acl:/etc/mosquitto/acl:ro
      - ./site/passwords:/etc/mosquitto/passwords:ro
      - ./site/certs:/etc/mosquitto/certs:ro
      - broker-state:/var/lib/mosquitto
    # The image's own data folder belongs to its user; this one does not until it is handed over.
    entrypoint: ["sh", "-c", 'chown mosquitto /var/lib/mosquitto && exec "$$@"', "sh"]

  station:
    build: {context: .., dockerfile: deploy/Containerfile}
    image: beltsight
    restart: unless-stopped  # on-failure would not bring it back after a reboot
    healthcheck:
      test: [CMD, beltsight-alive]
      interval: 5s
      timeout: 5s
      retries: 3
      start_period: 300s
    depends_on: [broker]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    tmpfs: [/tmp]
    volumes:
      - ./site/station:/etc/beltsight:ro
      - station-state:/var/lib/beltsight
    # For a USB camera:
    # devices: [/dev/video0]
    # group_add: [video]

volumes:
  broker-state:
  station-state:
