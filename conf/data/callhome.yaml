name: callhome
folder: callhome-es-en
src: es
tgt: en
