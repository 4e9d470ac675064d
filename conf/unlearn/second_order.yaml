_target_: advua.unlearning.second_order.SecondOrder
damping: null # by default just enough: 0.1, plus twice the depth of the most negative eigenvalue
curvature: hessian # or gauss_newton, which takes any damping
rows: 512 # training rows on which the curvature is measured
tolerance: 0.01 # the relative residual that every solve must reach
max_steps: 200
