" Vim's evaluation input: indenting a script, and counting and reformatting the words of a manual.
syntax on
filetype plugin indent on
edit runtime/autoload/gzip.vim
silent normal! gg=G
let comments = filter(range(1, line('$')), 'synIDattr(synID(v:val, indent(v:val) + 1, 1), "name") =~ "Comment"')
edit! runtime/doc/usr_03.txt
setlocal modifiable noreadonly textwidth=60
let counts = {}
for word in split(tolower(join(getline(1, '$'))), '\W\+')
  let counts[word] = has_key(counts, word) ? counts[word] + 1 : 1
endfor
silent normal! gggqG
call append(0, [printf('%d comments', len(comments))] + map(sort(keys(counts)), 'v:val . " " . counts[v:val]'))
%print
quitall!
