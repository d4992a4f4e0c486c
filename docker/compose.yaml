# Run ./make-env first. docs/deployment.md has the steps.

x-reid: &reid
  build: {context: .., dockerfile: docker/Dockerfile}
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  networks: [queue, studio]
  depends_on:
    redis: {condition: service_healthy}

x-worker: &worker
  REID_WORKSPACES: /workspaces
  REDIS_URL: redis://:${REDIS_PASSWORD:?run ./make-env}@redis:6379/0

x-checked: &checked
  interval: 15s
  timeout: 10s
  retries: 4
  start_period: 5m

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    # Compiling Label Studio's query for a list of tasks takes a second, and running it far less.
    command: [postgres, -c, jit=off]
    environment:
      POSTGRES_USER: studio
      POSTGRES_DB: studio
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run ./make-env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    networks: [database]
    healthcheck:
      <<: *checked
      test: [CMD, pg_isready, --host, postgres, --port, "5432", --username, studio]

  label-studio:
    image: heartexlabs/label-studio:1.23.2
    init: true
    restart: unless-stopped
    command:
      [python3, -I, /reid/run_label_studio.py, start, --no-browser, --enable-legacy-api-token,
       --internal-host, 0.0.0.0, --port, "8080"]
    environment:
      LABEL_STUDIO_BASE_DATA_DIR: /label-studio/data
      LABEL_STUDIO_USERNAME: ${ADMIN_EMAIL:?run ./make-env}
      LABEL_STUDIO_PASSWORD: ${ADMIN_PASSWORD:?run ./make-env}
      LABEL_STUDIO_USER_TOKEN: ${ADMIN_TOKEN:?run ./make-env}
      LABEL_STUDIO_HOST: ${STUDIO_PUBLIC_URL:-}
      CSRF_TRUSTED_ORIGINS: ${STUDIO_PUBLIC_URL:-}
      REID_BACKEND: backend:9090
      DJANGO_DB: default
      POSTGRE_HOST: postgres
      POSTGRE_PORT: "5432"
      POSTGRE_NAME: studio
      POSTGRE_USER: studio
      POSTGRE_PASSWORD: ${POSTGRES_PASSWORD:?run ./make-env}
      DISABLE_SIGNUP_WITHOUT_LINK: "true"
      COLLECT_ANALYTICS: "false"
      SENTRY_DSN: ""
      FRONTEND_SENTRY_DSN: ""
      LATEST_VERSION_CHECK: "false"
      WEBHOOK_TIMEOUT: "5"
      TASK_LOCK_TTL: "600"
      # It may call no private address but those in 172.30.0.0/16, where the backend is.
      USE_DEFAULT_BANNED_SUBNETS: "false"
      USER_ADDITIONAL_BANNED_SUBNETS: "0.0.0.0/8,10.0.0.0/8,100.64.0.0/10,127.0.0.0/8,169.254.0.0/16,172.16.0.0/13,\
        172.24.0.0/14,172.28.0.0/15,172.31.0.0/16,192.168.0.0/16,198.18.0.0/15,224.0.0.0/3,::/0"
    ports: ["127.0.0.1:8080:8080"]
    volumes:
      - label-studio:/label-studio/data
      - ../ml_backend/launcher/run_label_studio.py:/reid/run_label_studio.py:ro
    networks: [database, studio]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      <<: *checked
      test: [CMD, python3, -c, "import urllib.request as r; r.urlopen('http://label-studio:8080/health')"]

  redis:
    image: redis:7
    restart: unless-stopped
    user: redis
    # It holds nothing that cannot be rebuilt. The password goes in by a pipe, where no process list shows it.
    command: [sh, -c, "exec redis-server - --bind 0.0.0.0 --port 6379 --save '' <<END\nrequirepass $$REDISCLI_AUTH\nEND"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run ./make-env}
    networks: [queue]
    healthcheck:
      <<: *checked
      test: [CMD, sh, -c, "redis-cli -p 6379 ping | grep -q PONG"]

  backend:
    <<: *reid
    command: [reid, serve]
    environment:
      <<: *worker
      REID_HOST: 0.0.0.0
      REID_PORT: "9090"
      OMP_NUM_THREADS: "1"
      # For `reid connect`, which is run in this container.
      REID_BACKEND_URL: http://backend:9090
      REID_PUBLIC_URL: ${STUDIO_PUBLIC_URL:-http://localhost:8080}/reid
      REID_GATEWAY: "true"
      REID_IMAGES: signed
      LABEL_STUDIO_URL: http://label-studio:8080
      LABEL_STUDIO_API_KEY: ${ADMIN_TOKEN:?run ./make-env}
    volumes: ["workspaces:/workspaces", "weights:/home/reid/.cache", "${DATASETS:?run ./make-env}:/datasets:ro"]
    healthcheck:
      <<: *checked
      test: [CMD, python3, -c, "import urllib.request as r; r.urlopen('http://backend:9090/health')"]

  light-worker:
    <<: *reid
    command: [reid, worker, --queue, light]
    # Niceness counts only within a container.
    cpu_shares: 128
    environment: *worker
    volumes: ["workspaces:/workspaces"]
    healthcheck:
      <<: *checked
      test: [CMD, reid, worker, --queue, light, --check]

  heavy-worker:
    <<: *reid
    command: [reid, worker, --queue, heavy]
    cpu_shares: 2
    environment: *worker
    volumes: ["workspaces:/workspaces", "weights:/home/reid/.cache"]
    healthcheck:
      <<: *checked
      test: [CMD, reid, worker, --queue, heavy, --check]

networks:
  database: {internal: true}
  queue: {internal: true}
  studio:
    ipam:
      config: [{subnet: 172.30.213.0/24}]

volumes:
  postgres: {}
  label-studio: {}
  workspaces: {}
  weights: {}
