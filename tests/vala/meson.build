# SPDX-License-Identifier: LGPL-2.1-or-later

# A test cannot depend on the vapi itself. Those that need it depend on this, which is built on it.
vala_test = []

if have_vala
  vala_test = executable('test-vala', 'test-vala.vala', dependencies: tpool_vala_dep)
  test('vala', vala_test,
    env: test_env,
    protocol: 'tap',
    suite: 'vala',
    timeout: 600,
  )
else
  test('vala', find_program('sh'),
    args: ['-c', 'echo "Skipped: this test needs valac and the vapi"; exit 77'],
    suite: 'vala',
  )
endif
