import os

import tensorflow as tf

resolver = tf.distribute.cluster_resolver.SlurmClusterResolver(gpus_per_node=1, auto_set_gpu=False)
strategy = tf.distribute.MultiWorkerMirroredStrategy(resolver)
rank = resolver.task_id
total = strategy.reduce("SUM", strategy.run(lambda: tf.constant(float(rank))), axis=None)
size, host = strategy.num_replicas_in_sync, os.environ["SLURMD_NODENAME"]
os.write(1, f"rank {rank} of {size} on {host} has {int(total)}\n".encode())
