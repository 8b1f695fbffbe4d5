" Vim's training input: highlighting, indenting and searching C.
syntax on
filetype plugin indent on
edit src/arabic.c
let groups = {}
for line in range(1, line('$'))
  for column in range(1, col([line, '$']), 7)
    let name = synIDattr(synID(line, column, 1), 'name')
    let groups[name] = get(groups, name, 0) + 1
  endfor
endfor
silent normal! gg=G
silent %substitute/\<\(\l\+\)_\(\w\+\)\>/\2_\1/g
silent global/^\s*$/delete
call setline(1, string(sort(items(groups))))
%print
quitall!
