defaults:
  - /model@custom: custom
