defaults:
  - /model@ibp_small: ibp_small
