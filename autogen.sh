#!/bin/sh
# Generates ./configure from a checkout.
set -eu
cd "$(dirname "$0")"
exec autoreconf --install
