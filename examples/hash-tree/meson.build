hash_tree = executable('hash-tree', 'hash-tree.c', dependencies: tpool_dep)
