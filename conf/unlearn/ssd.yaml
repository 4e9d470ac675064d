_target_: advua.unlearning.ssd.SSD
selection: 10.0 # the paper's alpha: how many times more a weight must matter to the request than to all rows
dampening: 1.0 # its lambda; less dampens harder
rows: 4096 # on which the importance to all rows is measured; null is all
batch_size: 64 # whose mean gradient is squared; 1 gives the diagonal of the Fisher information
proxy_rate: ${oc.select:dataset.unlearn_rate,1.0e-4} # the search runs on first-order unlearning at this rate
