# SPDX-License-Identifier: LGPL-2.1-or-later
# The pages link to each other's sources, so that they can be read in a checkout too.
s/\]\(([a-z-]+)\.md/](\1.html/g
