apiVersion: v2
name: profile
description: A Profile, which names an object store, and the Secret that opens it.
type: application
version: 0.1.0
