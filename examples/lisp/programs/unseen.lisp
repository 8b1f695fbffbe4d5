; What the demo measures. Training never runs it.

; The ways to place queens on a board so that none attacks another.
(define (is-safe column distance placed)
  (if placed
    (if (= (head placed) column) ()
      (if (= (head placed) (+ column distance)) ()
        (if (= (head placed) (- column distance)) ()
          (is-safe column (+ distance 1) (tail placed)))))
    'true))
(define (queens size left placed)
  (if (= left 0) 1
    (sum (map (lambda (column) (queens size (- left 1) (pair column placed)))
              (filter (lambda (column) (is-safe column 1 placed)) (range 0 size))))))
(print (queens 8 8 ()))

; The size of the sixth derivative of a product, unsimplified.
(define (derive term)
  (if (pair? term)
    ((lambda (left right)
       (if (= (head term) '+)
         (list '+ (derive left) (derive right))
         (list '+ (list '* (derive left) right) (list '* left (derive right)))))
     (head (tail term)) (head (tail (tail term))))
    (if (= term 'x) 1 0)))
(define (leaves term) (if (pair? term) (sum (map leaves term)) 1))
(print (leaves (fold (lambda (term step) (derive term)) '(* x (* (+ x 1) (* x x))) (range 0 6))))
