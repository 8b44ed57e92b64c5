apiVersion: v2
name: waybill
description: A self-hosted webhook sender with a portal. It brings no Postgres and no Redis.
type: application
version: 0.1.0
kubeVersion: ">=1.27.0-0"
