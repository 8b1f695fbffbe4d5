project('digest', 'c', default_options: ['buildtype=debugoptimized', 'c_std=c11'])

linkorder = find_program('linkorder', native: true, required: false)
if linkorder.found()
  meson.add_postconf_script(linkorder, 'meson-enable', meson.project_source_root())
endif

checksums = shared_library('checksums', 'src/checksums.c', version: '1.0.0', install: true)
digest = executable('digest', 'src/digest.c', link_with: checksums, install: true)

test('own source', digest, args: ['crc32,fnv1a', files('src/digest.c')])
