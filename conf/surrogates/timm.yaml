defaults:
  - /model@timm: timm
