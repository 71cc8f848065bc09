#!/bin/sh
# Runs a command beside a private Postgres on loopback, which it installs from Debian if need be.
#
#   WHIP_TEST_POSTGRES       the server's URL
#   WHIP_TEST_POSTGRES_CA    the certificate that vouches for it as `localhost`
#   WHIP_TEST_POSTGRES_CTL   a program that is pg_ctl for it
set -eu

newest_server() {
    find /usr/lib/postgresql -name initdb 2>/dev/null | sort -V | tail -n 1
}

if [ -z "$(newest_server)" ]; then
    sudo=$([ "$(id -u)" = 0 ] || echo sudo)
    $sudo apt-get update -qq
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qqy postgresql openssl
fi
bin=$(dirname "$(newest_server)")
home=$(mktemp -d)

# Postgres refuses to run as root.
as_owner=$([ "$(id -u)" != 0 ] || echo "runuser -u postgres --")
printf '#!/bin/sh\ncd /\nexec %s "%s/pg_ctl" -s -D "%s/data" -l "%s/log" "$@"\n' \
    "$as_owner" "$bin" "$home" "$home" >"$home/ctl"
chmod +x "$home/ctl"
trap '"$home/ctl" stop -m immediate || true; rm -rf "$home"' EXIT
trap 'exit 130' INT TERM

password=$(openssl rand -hex 12)
(
    cd "$home"
    echo "$password" >password
    new="openssl req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    $new -subj /CN=authority -keyout ca.key -out ca.pem 2>/dev/null
    $new -subj /CN=localhost -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
        -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE 2>/dev/null
    [ -z "$as_owner" ] || chown -R postgres .
    $as_owner "$bin/initdb" -D data -U whip -E UTF8 -A password --pwfile password --no-sync >/dev/null
    cat >>data/postgresql.conf <<EOF
listen_addresses = '127.0.0.1'
unix_socket_directories = ''
ssl = on
ssl_cert_file = '$home/server.pem'
ssl_key_file = '$home/server.key'
EOF
)

# Ports from 32768 up are left to outgoing connections.
for attempt in 1 2 3 4 5; do
    port=$((20000 + ($$ + attempt * 997) % 12000))
    echo "port = $port" >>"$home/data/postgresql.conf"
    if "$home/ctl" start; then break; fi
done

WHIP_TEST_POSTGRES="postgres://whip:$password@127.0.0.1:$port/postgres" \
    WHIP_TEST_POSTGRES_CA="$home/ca.pem" WHIP_TEST_POSTGRES_CTL="$home/ctl" "$@"
