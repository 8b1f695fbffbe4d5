"""Lays out the basic blocks of hot functions, through Clang and the linker.

1. The program is built with an address map, which says where each block lies (`address_map`).
2. The workload runs under Valgrind (`counting`), which gives a count for each edge (`edges`).
3. Ext-TSP orders the blocks that ran (`ext_tsp`), and the orders are stored (`layout_file`).
4. The program is built again. Clang is given the orders of the unchanged functions (`ageing`).
"""
