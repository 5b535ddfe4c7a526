# SPDX-License-Identifier: LGPL-2.1-or-later

if have_vala
  test('vala',
    executable('test-vala', 'test-vala.vala', dependencies: tpool_vala_dep),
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
