project('likeness', 'c', default_options: ['buildtype=release'])

linkorder = find_program('linkorder', native: true, required: false)
if linkorder.found()
  meson.add_postconf_script(linkorder, 'meson-enable', meson.project_source_root())
endif

python = import('python').find_installation(pure: false)
python.install_sources('likeness/__init__.py', subdir: 'likeness')
foreach name : ['distance', 'sound']
  python.extension_module('_' + name, 'src' / name + '.c', subdir: 'likeness', install: true)
endforeach
