apiVersion: v2
name: davit
description: Runs ActionSets against Blueprints, for backups, restores and maintenance.
type: application
version: 0.1.0
appVersion: dev
