# PostgreSQL and Temporal for workers, on this machine's loopback. docs/cluster.md explains it.
services:
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: studio
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password}
    ports: ["127.0.0.1:5432:5432"]
    volumes: ["runs:/var/lib/postgresql/data"]
    restart: unless-stopped
  temporal:
    image: temporalio/temporal:latest
    # It keeps nothing over a restart. Each sender that is waiting hands its work in again.
    command: server start-dev --ip 0.0.0.0
    ports: ["127.0.0.1:7233:7233", "127.0.0.1:8233:8233"]
    restart: unless-stopped
volumes:
  runs:
