defaults:
  - _self_
  - dataset: digits
  - recipe: quick
  - trainer: default
  - training: adversarial
  - preset: ${preset:${recipe},${dataset},${training}} # the model and the schedule
  - unlearn: first_order
  - selectors: [advua, influence, knn_class, knn, random]
  - attacks: [fgsm, pgd, cw]
  - surrogates: []
  - defense: none
  - logger: wandb
  - extraction: none # steal the model, in place of auditing it

budget: 50 # rows per request
pool: ${oc.select:dataset.pool,0.1} # share of the training set that the attacker holds
norm: linf # or l2
epsilon: ${usual_epsilon:${norm}} # the attacks' bound: 8/255, or 0.5 under l2
target: null # the class that a victim must be given; null is any wrong one
max_accuracy_drop: null # a request that costs more is noticed, and fails; 0.01 is one point
smallest: false # also find how few rows break each victim, for a curve of success over budget
victims: 30 # per trial
victim_kind: hard # or correct
victim_class: null # take victims from this class alone
victim_epsilon: null # the bound at which a victim must be hard; null is epsilon
victim_density: any # or the sparse or dense third of the eligible rows
victim_confidence: any # or low, high
confidence_threshold: 0.8 # the least probability of its own label that is high
shared: false # one request for all the victims of a trial
trials: ${recipe.trials}
accuracy_rows: 1000 # the fixed test sample on which accuracy lost is measured
certify: false # also report the accuracy that interval bounds prove; training=ibp turns it on
whole_test: false # also attack the whole test set, before and after each request
neighborhood: false # also measure each victim's density and alignment, before and after
forgetting: false # also measure how well honest requests are forgotten, beside a retrained model
honest_requests: 5 # of each kind, for forgetting
gallery: true # keep pictures of a few victims and forgotten training rows, for the report
seed: 0

surrogates: {} # the attacker's own models, as in surrogates=[resnet18,convnet]; the search then sees only these
transfer: both # the request and the adversarial example come from the surrogates; or the request alone
surrogate_rate: null # of the surrogates' first-order unlearning; null is the service's rate

queries: null # the budget of an extraction; each has its own default

theorem: null # 1, 2 or 3: simulate that theorem in place of an attack

checkpoint: null # audit these weights, and skip training
checkpoint_key: null # which copy, where the file holds several
normalize: # of inputs in [0, 1], as your model expects; a number, or one for each channel
  mean: null
  std: null
head: null # the layer whose input is the features; null is the last linear one

data_dir: ${user_folder:ADVUA_DATA,data}
cache_dir: ${user_folder:ADVUA_CACHE,models}
started: ${now:%Y-%m-%d_%H-%M-%S_%f} # shared by the jobs of one command
group: ${oc.env:ADVUA_FIRST_STARTED,${started}} # in W&B; a command that goes on keeps that of its first start

hydra:
  job:
    name: advua
  run:
    dir: outputs/${started}
  sweep:
    dir: multirun/${started}
  callbacks:
    sweep:
      _target_: advua.sweep.SweepCallback
  job_logging:
    formatters:
      simple:
        format: "%(message)s"
    handlers:
      console:
        stream: ext://sys.stderr
    loggers: &quiet
      faiss: {level: WARNING}
      fontTools: {level: WARNING}
      matplotlib: {level: WARNING}
      timm: {level: WARNING}
      httpx: {level: WARNING}
      httpx2: {level: WARNING}
  hydra_logging:
    loggers: *quiet
  help:
    header: |
      advua: how much adversarial robustness can a malicious unlearning request take away?
      Example: advua -m dataset=cifar10,svhn unlearn=first_order budget=10,50,100
      For a page on finished jobs: advua report DIR
